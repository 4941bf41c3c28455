"""Run the stand-in alone, and print the settings that point qfsyncd at it."""

import argparse
import shlex
import shutil
import signal
import sys
import time
from contextlib import suppress

from tests.drive_standin import Standin


def exports(variables):
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.drive_standin", description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds added to each request")
    parser.add_argument("--lag", type=float, default=0, help="seconds before a change shows in listings")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Standin(**vars(options)) as drive, suppress(KeyboardInterrupt):
        folder = drive.store.add_folder("Campaign")
        print(f"""# A Google Drive stand-in. Its files last until Ctrl-C. In another terminal:
{exports({"QFSYNCD_HOME": str(drive.directory / "home"), "QFSYNCD_DRIVE_API_URL": drive.url})}

# Log in, and open the address that it prints in a browser or with `curl -L`:
qfsyncd login {drive.client_file}
# Or, with no keyring, use this ready-made login:
{exports({"QFSYNCD_TOKEN_COMMAND": drive.settings()["token_command"]})}

qfsyncd add CAMPAIGN
qfsyncd link CAMPAIGN drive:{folder}
qfsyncd sync
QFSYNCD_HOME={drive.directory / "second"} qfsyncd clone drive:{folder} COPY
""")
        if shutil.which("openssl"):
            variables = [f"{name}={value}" for name, value in drive.rclone_environment(folder).items()]
            print(
                f"# The same folder, as rclone sees it:\nenv {shlex.join(variables)} rclone lsf -R standin:\n"
            )
        shown = 0
        while True:
            for request in drive.requests[shown:]:
                shown += 1
                print(f"# {shown} {request.line}")
            sys.stdout.flush()
            time.sleep(0.2)


main()
