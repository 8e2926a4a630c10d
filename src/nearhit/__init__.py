"""Exact, fast Relief feature scoring.

The public names are those in `__init__.pyi`. Each loads on first use, so that importing the
package, and `nearhit --help`, cost nothing.
"""

import lazy_loader

from nearhit._migration import restore_old_paths
from nearhit._utils.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

restore_old_paths()
