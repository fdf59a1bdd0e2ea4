"""`python -m emergentmac`."""

import sys

from emergentmac.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
