"""`python -m jaxgames` is the `jaxgames` command."""

import sys

from jaxgames.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
