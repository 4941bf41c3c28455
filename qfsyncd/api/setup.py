"""Set-up in steps that take answers and return data, so that a terminal and the page ask alike."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from qfsyncd import campaigns
from qfsyncd.api.campaigns import Campaigns, Migrated
from qfsyncd.api.device import Device, Installed
from qfsyncd.problems import FAILURES, Problem, QfError, explained
from qfsyncd.registry import answers, browsing, carriers, finding, moving, naming, suggestions, survey
from qfsyncd.registry.answers import Answer
from qfsyncd.registry.base_folder import BaseFolder
from qfsyncd.registry.doctor import Finding
from qfsyncd.registry.suggestions import FolderOffer, RemoteOffer
from qfsyncd.registry.watch import Watched
from qfsyncd.remotes import directory_of
from qfsyncd.service import icon
from qfsyncd.sync import cycle
from qfsyncd.sync.attachments.exchange import allow_own_files
from qfsyncd.sync.campaign import real_path
from qfsyncd.sync.report import Overview


class SetupResult(NamedTuple):
    watched: list[Watched]
    migrated: list[Migrated]
    service: Installed | None
    warnings: list[Problem]
    failures: list[Problem]  # besides those in `findings` and `overview`
    findings: list[Finding]  # `doctor`'s failures that `overview` does not show
    overview: Overview  # what is protected now
    is_sound: bool


class Setup(Campaigns, Device):
    def suggest_folders(self) -> list[FolderOffer]:
        """Find the folders in which the game makes its campaigns, the likeliest first. Never empty."""
        return suggestions.folders([real_path(one.path) for one in self.config().watched], real_path("."))

    def suggest_remotes(self, folders: Sequence[Path]) -> list[RemoteOffer]:
        """Find cloud folders on this device that could hold these folders' saves, the likeliest first."""
        return suggestions.remotes(self._remotes_in_use(folders), list(folders))

    def list_folders(self, typed: str = "") -> browsing.Listing:
        """List the folders in a typed place, or in the user's own. Raises if it names no folder."""
        return browsing.listing(typed)

    def usual_places(self) -> list[Path]:
        """List the folders from which a player would start to look for one, their own first."""
        return browsing.places()

    def check_folder(self, typed: str) -> Answer:
        """Read a folder as it was typed, pasted or dragged in. Raises if it names none."""
        return answers.folder(typed)

    def check_remote(self, typed: str, folders: Sequence[Path]) -> Answer:
        """Like `check_folder`, for the place of these folders' saves. It may also be a cloud's name."""
        return answers.remote(typed, list(folders), self._remotes_in_use(folders))

    def drive_remote(self) -> str:
        """Return the address of the saves' folder in Google Drive, which is the same on every device."""
        from qfsyncd.remotes import drive  # slow to import, like every provider

        return drive.address_in_my_drive(suggestions.BASE_NAME, self.config().settings)

    def waiting_campaigns(self, remote: str) -> list[str]:
        """Name the Questforge campaigns that a remote has and this device does not."""
        loaded, directory = self.config(), directory_of(remote)
        if remote.lower().startswith("drive:new") or (directory and not directory.is_dir()):
            return []
        ours = {finding.id_of(self.home, entry) for entry in loaded.campaigns}
        with closing(BaseFolder(remote, loaded.settings, self.home)) as base:
            base.list()
            found = {name: base.content(name, now=True) for name in sorted(base.folders)}
        return [
            naming.local_name(name)
            for name, one in found.items()
            if one and one.campaign_id not in ours and campaigns.named(one.kind).manifest_in_folder
        ]

    def folder_watching(self, campaign: str) -> Path | None:
        """Return the watched folder that a campaign is in."""
        loaded, entry = self.config(), self.campaign(campaign)
        return next((real_path(one.path) for one in loaded.watched if entry in survey.own(loaded, one)), None)

    def watch_all(
        self, folders: Sequence[Path], remote: str | None, *, auto_pull: bool | None = None
    ) -> list[Watched]:
        """Watch several folders with one remote. Their campaigns move there from any other."""
        watched = []
        for folder in folders:
            watched.append(self.watch(folder, remote, auto_pull=auto_pull))
            remote = remote and watched[-1].folder.remote  # so that `drive:new` makes only one folder
        return watched

    def move_campaign(self, campaign: str, base: str) -> list[Problem]:
        """Move one campaign to a folder of its own in `base`, and sync it. Return what stayed behind."""
        with self._changing(campaign) as opened:
            warnings = moving.move(opened, base, as_base=True).warnings
        with suppress(*FAILURES), self._changing(campaign) as opened:  # its status says why
            cycle.after_save(opened)
        return warnings

    def old_campaigns(self, folders: Sequence[Path]) -> list[Path]:
        """List the campaigns from Questforge 1.2 in these folders. They are sent only once migrated."""
        found = []
        for root in (root for folder in folders for root in suggestions.campaigns_below(folder)):
            with suppress(*FAILURES):  # a broken campaign's own status says so
                found += [root] if self.inspect(root).found.legacy else []
        return found

    def set_up(
        self,
        folders: Sequence[Path],
        remote: str | None = None,
        *,
        migrate: Collection[Path] = (),
        service: bool = True,
    ) -> SetupResult:
        """Watch the folders with auto-pull, migrate those campaigns, add the service and the icon, and check.

        With no `remote`, each folder keeps the one that it has.
        """
        watched = self.watch_all(folders, remote, auto_pull=True)
        for one in watched:
            self._allow_own_files(one)
        migrated, installed, failures = list[Migrated](), None, list[Problem]()
        for root in migrate:  # after `watch`, so that history has each as it was
            try:
                done = self.migrate(root, apply=True)
                done.plan.refuse_if_stopped()
                migrated.append(done)
            except QfError as error:
                failures.append(Problem.of("setup-not-migrated", root=root, inner=error))
        if migrated:
            watched = [self.watch(folder) for folder in folders]
        warnings = [warning for one in watched for warning in self.cautions_for(one)]
        if service and self.was_started_by_hand():
            warnings.append(Problem.of("setup-daemon-by-hand"))
        elif service:
            try:
                installed = self.install_service()
            except QfError as error:
                failures.append(Problem.of("setup-no-service", inner=error))
        try:
            icon.add()
        except FAILURES as raised:
            warnings.append(Problem.of("setup-no-icon", inner=explained(raised)))
        failed = [found for found in self.doctor() if found.level == "failure"]
        overview = self.status_after(watched)
        is_sound = not (failures or failed or any(gap["fails"] for one in watched for gap in one.gaps))
        findings = [found for found in failed if found.check not in ("campaign", "protection")]
        return SetupResult(watched, migrated, installed, warnings, failures, findings, overview, is_sound)

    def cautions_for(self, done: Watched) -> list[Problem]:
        """Say where a watched folder protects less than a player would expect."""
        path, base = done.folder.path, directory_of(done.folder.remote)
        found = answers.stays_here(base, [path]) if base else []
        return found + self.carried_folders([path])

    def carried_folders(self, folders: Sequence[Path]) -> list[Problem]:
        """Warn of each folder that another program syncs, where qfsyncd does less unasked."""
        return [
            Problem.of("watched-is-carried", carrier=carrier, folder=folder)
            for folder in folders
            if (carrier := carriers.carrier_of(folder))
        ]

    def _allow_own_files(self, watched: Watched) -> None:
        """Send the player's own files from now on, also where an earlier release made the link."""
        for entry in survey.own(self.config(), watched.folder):
            with suppress(*FAILURES), self._changing(entry.name) as opened:  # its status says why
                if allow_own_files(opened):
                    cycle.sync_attachments(opened)

    def _remotes_in_use(self, folders: Sequence[Path]) -> list[str]:
        """List the watched folders' remotes, with those of `folders` first."""
        watched = sorted(self.config().watched, key=lambda one: real_path(one.path) not in folders)
        return [one.remote for one in watched if one.remote]
