"""Tables whose rows name a photo and one of its regions."""

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.regions.naming import region_name
from d2cnn_core.data.roles.image_column import find_image_column
from d2cnn_core.data.tables.table import Table

REGION_NAMES = ("region", "regionid", "box", "boxid")


def region_column(table: Table) -> int | None:
    return table.find(REGION_NAMES)


def image_column(table: Table) -> int:
    return table.position("image") if table.has("image") else find_image_column(table, ImportOptions())


def region_names(table: Table, image: int) -> list[str]:
    if (region := region_column(table)) is None:
        return table.cells(image)
    return list(map(region_name, table.cells(image), table.cells(region)))
