"""Templates: a solver's input files and case folders, of which every run gets a filled copy."""

import codecs
import hashlib
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from emulate.study.simulators.placeholders import fill, in_braces
from emulate_support.errors import InputError

# A larger file, such as a mesh, is read again for each run. Kept, it would be sent to a worker with every run.
_MOST_BYTES_KEPT = 1_000_000
# What editors, file managers and version control leave in a folder. It changes while the simulator does not.
_LITTER = (".git", ".svn", "__pycache__", ".DS_Store", "Thumbs.db", "*~", ".*.swp")
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Template:
    """A file as it was when the study began, or an empty folder.

    Attributes:
        source: Where it is.
        checksum: The SHA-256 hash of its content, or None for a folder.
        braced: Whatever stands in braces in it. This is empty for a binary file, which is copied as it is.
        content: Its content, unless it is large.
        is_executable: Whether its copy must be a program too.
    """

    source: Path
    checksum: str | None = None
    braced: frozenset[str] = frozenset()
    content: bytes | None = None
    is_executable: bool = False

    @classmethod
    def of(cls, source: Path) -> "Template":
        if source.is_dir():
            return cls(source)
        content = read_file(source)
        text = _recoded(content, _encoding(content), "utf-8")
        braced = frozenset() if b"\0" in text else in_braces(text)
        kept = content if len(content) <= _MOST_BYTES_KEPT else None
        return cls(source, _checksum(content), braced, kept, bool(source.stat().st_mode & stat.S_IXUSR))

    def write(self, path: Path, values: Mapping[str, object]) -> None:
        """Write a copy with the values in place of their placeholders."""
        (path.parent if self.checksum else path).mkdir(parents=True, exist_ok=True)
        if not self.checksum:
            return
        content = read_file(self.source) if self.content is None else self.content
        if _checksum(content) != self.checksum:
            raise InputError(f"{self.source} has changed since the runs began. Put it back, or start again.")
        if self.braced:
            encoding = _encoding(content)
            content = _recoded(fill(_recoded(content, encoding, "utf-8"), values), "utf-8", encoding)
        path.write_bytes(content)
        if self.is_executable:
            path.chmod(path.stat().st_mode | stat.S_IXUSR)


def read_templates(names: Sequence[str], home: Path) -> dict[str, Template]:
    """The files that the names stand for, each under the name that its copy has in a run's folder.

    A name is that of a file or a folder. With the ending `/*` it stands for a folder's content without the folder.
    """
    templates: dict[str, Template] = {}
    for name in names:
        path = Path(name)
        if path.name == "*":
            source, copy = home / path.parent, PurePosixPath()
        else:
            is_elsewhere = path.is_absolute() or ".." in path.parts
            source, copy = home / path, PurePosixPath(path.name if is_elsewhere else path.as_posix())
        if home.is_relative_to(source.resolve()):
            raise InputError(
                f"The template {name!r} holds the study itself, so each run would copy the others. List the solver's "
                "files and folders one by one, or move them into a folder of their own."
            )
        for file, place in _contents(source, copy):
            if (key := str(place).removesuffix(".template")) in templates:
                raise InputError(
                    f"The templates {templates[key].source} and {file} would overwrite each other. Rename or move one."
                )
            templates[key] = Template.of(file)
    return templates


def refuse_copied_results(templates: Mapping[str, Template], files: Mapping[str, str], names: Sequence[str]) -> None:
    """Refuse a file of outputs that is copied into the runs and holds none of these inputs.

    It is left from an earlier run of the case. A solver that fails, or writes beside it, would seem to give its values.
    """
    for output, file in files.items():
        template = templates.get(Path(file).as_posix())
        if template and template.content != b"" and not any(each.split(":")[0] in names for each in template.braced):
            raise InputError(
                f"{output} is read from {file}, but every run would start with a copy of {template.source}, and could "
                "report its old values. Move earlier results out of the template."
            )


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the simulator's file {path}: {error.strerror}.") from None


def _contents(source: Path, copy: PurePosixPath, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, PurePosixPath]]:
    """Each file and empty folder, and where its copy goes. Links are followed, so that no runs share a file."""
    if source.resolve() in above:
        raise InputError(f"The link {source} leads back to a folder that holds it. Remove it from the template.")
    members = sorted(source.iterdir()) if source.is_dir() else []
    if not (members := [each for each in members if not any(fnmatch(each.name, litter) for litter in _LITTER)]):
        yield source, copy
    for member in members:
        yield from _contents(member, copy / member.name, (*above, source.resolve()))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _encoding(content: bytes) -> str:
    """UTF-16 if the file says so. Other text is filled in as bytes, which leaves any code page as it is."""
    return _UTF16.get(content[:2], "utf-8")


def _recoded(content: bytes, old: str, new: str) -> bytes:
    return content if old == new else content.decode(old, errors="replace").encode(new)
