"""Which of a project's files would give the holdout away, and so reach no copy or snapshot."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from openlab import credentials, wire
from openlab.credentials import SECRET
from openlab.errors import Refusal
from openlab.json_types import Json
from openlab.ledger import bundled
from openlab.ledger.gate import Ledger
from openlab.ledger.nodes import Node, digest
from openlab.ledger.record import Record
from openlab.sandbox.listing import Listing, scan
from openlab.studies.data import identity, places, private
from openlab.studies.data.places import source_path
from openlab.studies.nodes import OBJECTIVE, SEAL, ObjectiveData
from openlab.studies.plans import plan as plans
from openlab.studies.plans import seal
from openlab.studies.plans.plan import Plan
from openlab.studies.screening import containers
from openlab.studies.screening.examine import Table
from openlab.studies.screening.screen import Content, Screen
from openlab.tomlfile import TomlFile
from openlab.workspace import Workspace

HOLDS_ROWS = "it holds rows that are withheld by the study"
CLOSED = "that Openlab cannot look into"
_DATA_BYTES_MAX = 20 << 20
_MEDIA_MAX = 20  # More than these in one folder may be the data's files, resized or converted.


@dataclass
class Withheld:
    workspace: Workspace
    screen: Screen
    sources: set[Path] = field(default_factory=set)  # Data, recipes and backups, wherever they lie.
    contents: dict[str, str] = field(default_factory=dict)  # The study, by a source's hash.
    tables: list[Table] = field(default_factory=list)
    let_in: list[str] = field(default_factory=list)  # What any plan lists under `read`.
    has_folders: bool = False  # Of data, whose files' paths may tell their labels.

    @classmethod
    def of(cls, workspace: Workspace, record: Record, screen: Screen | None = None) -> Withheld:
        """From every dataset on the record, and every plan on disk, valid or not."""
        withheld = cls(workspace, screen or Screen.of(record))
        for node in identity.every(record):
            study = identity.study_of(node)
            withheld.sources.update(withheld._paths(study, node.data["sources"]))
            withheld.contents |= dict.fromkeys(node.data["sources"].values(), study)
            homes = (staged["home"] for staged in node.data.get("files", {}).values())
            withheld.sources.update(Path(home) for home in homes if os.path.isabs(home))
        for objective in record.nodes(OBJECTIVE):
            withheld._add_private(objective)
        on_disk = {}
        for name in plans.names(workspace.root):
            with suppress(Refusal, KeyError, TypeError, AttributeError):
                values = TomlFile.read(workspace.root, f"{name}/{plans.FILE}", "").values()
                own = private.named_by(values)
                withheld.sources.update(private.source(workspace, path) for path in own)
                withheld.sources.update(withheld._paths(name, places.named_by(values)))
                on_disk[name] = values
        withheld._add_tables(record, on_disk)
        withheld.has_folders = any(map(os.path.isdir, withheld.sources))
        if isinstance(record, Ledger):  # A backup has the targets that trials are scored on.
            withheld.sources.update(folder.resolve() for folder in record.last_head.folders())
        return withheld

    def _add_private(self, objective: Node[ObjectiveData]) -> None:
        data, store = objective.data, private.Store(self.workspace)
        self.sources.update(private.source(self.workspace, path) for path in data["sources"])
        for name in (*data["private"].values(), *data["reserve"].values(), *data["held"].values()):
            self.contents |= dict.fromkeys(store.contents(name), objective.topic)

    def _paths(self, study: str, sources: Iterable[str]) -> set[Path]:
        return {source_path(self.workspace, study, source) for source in sources}

    def _add_tables(self, record: Record, on_disk: dict[str, Json]) -> None:
        agreed = {name: plan for name, values in on_disk.items() if (plan := _plan(values))}
        for node in record.nodes(SEAL):
            if study := seal.sealed(record, node.topic):
                agreed[study.name] = study.plan
        self.let_in = [path for plan in agreed.values() for path in plan.run.read]
        nodes = identity.binding(record, self.workspace.root, "")
        tables = [Table.of(record, node, agreed.get(identity.study_of(node))) for node in nodes]
        taken = {path for table in tables for path in self._paths(table.study, table.sources)}
        for name, values in on_disk.items():
            sources, target = places.named_by(values), values["data"].get("target")
            if target and not (paths := self._paths(name, sources)) <= taken:
                key = digest("table", [name, str(target), sorted(map(_stamp, paths))])[:32]
                tables.append(Table(key, name, str(target), sources, agreed.get(name)))
        self.tables = list(dict.fromkeys(tables))

    @property
    def key(self) -> str:
        """Two that have the same key withhold the same files."""
        tables = [[table.key, table.study, table.has_files] for table in self.tables]
        sources = sorted(map(str, self.sources))
        return digest("withheld", [sources, self.contents, tables, self.let_in])

    def hidden(self) -> list[Path]:
        """What a sandbox must not show, even if it is given a folder around it."""
        return [self.workspace.root, self.workspace.state, self.workspace.sockets, *self.sources]

    def listing(self, root: Path) -> Listing:
        """The files of the workspace or of an agent's copy, less those that are withheld."""
        listing = self.unscreened(root, self.let_in)
        self.sift(listing, list(listing.executable), self.let_in)
        return listing

    def unscreened(self, root: Path, let_in: Collection[str]) -> Listing:
        """Less only those that can be told without reading them."""
        studies, recipes = set(plans.names(root)), []
        sources, prefix = set(map(str, self.sources)), f"{self.workspace.root}/"

        def is_wanted(path: str) -> bool:
            if path.endswith("/") and bundled.is_bundle(root / path):  # It changes at each write.
                return False
            if path == wire.SETTINGS_FILE or prefix + path.rstrip("/") in sources:
                return False
            with suppress(OSError):  # An agent's link to what its trials read in place.
                if os.readlink(f"{root}/{path}") == prefix + path:
                    return False
            top, _, rest = path.partition("/")
            if top in studies and rest == "recipes/":
                recipes.append(path)
            return path not in recipes

        listing = scan(root, is_wanted)
        listing.left_out |= dict.fromkeys(recipes, "a recipe would make the withheld rows again")
        for path in list(listing.executable) if self.tables else ():
            if (kind := containers.by_name(path)) and not self.is_let_in(path, let_in):
                listing.leave_out(path, f"{kind} {CLOSED}")
        for folder in ("data/", *(f"{study}/data/" for study in studies)):
            _trim(listing, folder)
        return listing

    def sift(self, listing: Listing, paths: Iterable[str], let_in: Collection[str]) -> None:
        """Leave out those of `paths` that are not fit, by their content. It blocks."""
        index = self.workspace.state / "hashes" / digest("listing", str(listing.root))[:32]
        hashes = listing.pin_all(paths, index)
        contents = {p: Content(each, partial(listing.read, p)) for p, each in hashes.items()}
        for path, why in self.unfit(contents, let_in).items():
            listing.leave_out(path, why)

    def unfit(self, contents: Mapping[str, Content], let_in: Collection[str]) -> dict[str, str]:
        """Those of these files that no trial or agent may have, and why. It blocks."""
        kinds, reasons = self.screen.kinds(contents.values()), {}
        media = [
            path for path, each in contents.items() if kinds.get(each.hash) == containers.MEDIA
        ]
        crowded = _crowded(media) if any(table.has_files for table in self.tables) else set()
        for path, each in contents.items():
            kind = kinds.get(each.hash, "")
            is_open = kind == containers.MEDIA and path not in crowded
            closed = None if is_open or not self.tables else containers.by_name(path) or kind
            if kind.startswith(SECRET) or credentials.is_named_so(path):
                reasons[path] = kind if kind.startswith(SECRET) else SECRET
            elif closed and not self.is_let_in(path, let_in):
                reasons[path] = f"{closed} {CLOSED}"
        rest = {path: each for path, each in contents.items() if path not in reasons}
        studies = self.screen.rows(rest.values(), self.tables)
        for path, each in rest.items():
            if study := self.contents.get(each.hash) or studies.get(each.hash):
                reasons[path] = f"{HOLDS_ROWS} {study}"
            elif each.hash not in kinds or each.hash not in studies:
                reasons[path] = "it changed while it was being read"
        return reasons

    def is_let_in(self, path: str, let_in: Collection[str]) -> bool:
        """The top of the project lets nothing in: that would be no choice."""
        if not let_in:
            return False
        root = self.workspace.root
        places = {Path(os.path.normpath(root / os.path.expanduser(each))) for each in let_in}
        return any(root / each in places for each in (Path(path), *Path(path).parents[:-1]))


def _plan(values: Json) -> Plan | None:
    """If the plan is of another kind, or is not valid yet, one that only reads its table."""
    data = {key: values["data"].get(key) for key in ("file", "target")}
    evaluation = {"metric": "accuracy", "baselines": [plans.START]}
    for tables in (
        values,
        {"study": {"template": "tabular"}, "data": data, "evaluation": evaluation},
    ):
        with suppress(ValueError):
            return Plan.model_validate(tables)
    return None


def _stamp(path: Path) -> str:
    with suppress(OSError):
        return f"{path} {(status := path.stat()).st_size} {status.st_mtime_ns}"
    return str(path)


def _crowded(media: Collection[str]) -> set[str]:
    tops = Counter(path.partition("/")[0] for path in media if "/paper/" not in path)
    return {path for path in media if tops[path.partition("/")[0]] > _MEDIA_MAX}


def _trim(listing: Listing, folder: str) -> None:
    """A folder of data is not copied for each trial. Its code and its smallest entries are."""
    entries: dict[str, list[str]] = {}
    for path in listing.executable:
        if path.startswith(folder) and not path.endswith(".py"):
            top, slash, _ = path.removeprefix(folder).partition("/")
            entries.setdefault(folder + top + slash, []).append(path)
    sizes = Counter({top: sum(listing.sizes[p] for p in each) for top, each in entries.items()})
    while sizes.total() > _DATA_BYTES_MAX:
        del sizes[entry := max(sizes, key=lambda each: (sizes[each], each))]
        for path in entries[entry]:
            del listing.executable[path]
        listing.left_out[entry] = f"{folder} has more than {_DATA_BYTES_MAX >> 20} MB"
