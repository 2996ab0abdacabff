"""Everything that patches RecBole or registers with it.

`install` runs in the middle of whichever import first asks for RecBole, and that may be one of
our own modules, half executed. So this package imports those inside its functions.
"""

from importlib import import_module
from types import ModuleType

from recbole_ext.allocator import pausing_collection
from recbole_ext.integration.stand_ins import deferring_sklearn


@pausing_collection()
def install(_recbole: ModuleType) -> None:
    import_module("recbole.utils")  # Only RecBole's metrics may meet the stand-in.
    with deferring_sklearn():
        import_module("recbole.evaluator")
    for name in "repairs", "config", "seams", "light_gcn":  # The later ones need the repairs.
        import_module(f"{__name__}.{name}").install()
