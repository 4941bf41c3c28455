from qfsyncd.cli import main

main()
