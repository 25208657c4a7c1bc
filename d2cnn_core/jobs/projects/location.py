"""Where a project's images are, and following them when they move."""

from contextlib import suppress
from pathlib import Path

from d2cnn_core.data.images.sources import ImageSource, open_source
from d2cnn_core.errors import InputError
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.versions import Version


def is_out_of_reach(version: Version) -> bool:
    """An unplugged drive often leaves an empty folder behind."""
    root = version.root
    return (not root.exists() or (root.is_dir() and not any(root.iterdir()))) and version.dataset.has_pictures


def open_images(version: Version) -> ImageSource:
    if is_out_of_reach(version):
        raise InputError(
            f"The images are no longer at {version.root}. Plug their drive in, or say where they are now.", "relocate"
        )
    return version.dataset.pictures_in(open_source(version.root))


def relocate_images(workspace: Workspace, version: Version, images: Path) -> None:
    source = version.dataset.pictures_in(open_source(images))
    paths = version.dataset.paths(version.dataset.usable_rows)
    found = len(set(paths) & set(source.files))
    if 2 * found < len(paths):
        raise InputError(
            f"{source.root} holds only {found:,} of the {len(paths):,} images. "
            f"Choose the folder in which {paths[0]} lies."
        )
    workspace.versions.relocate(version, source.root)


def follow_moved_images(workspace: Workspace, new: Version) -> None:
    """Earlier versions whose images are gone find them where the new one has the same items under the same names."""
    for earlier in workspace.versions.all(new.project_id):
        with suppress(InputError):  # Its files may be damaged, which is said when it is used.
            if is_out_of_reach(earlier):
                there = new.dataset.names.get_indexer(earlier.dataset.names)
                same = (there >= 0) & (workspace.versions.items(new)[there] == workspace.versions.items(earlier))
                if same.mean() >= 0.5:
                    workspace.versions.relocate(earlier, new.root)
