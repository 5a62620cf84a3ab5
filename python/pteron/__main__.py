"""The `pteron` command: hands the process over to the bundled program."""

import os
import sys

from ._errors import Error
from ._locate import command_path


def main() -> None:
    try:
        os.execv(command_path(), ["pteron", *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"pteron: {error}")


if __name__ == "__main__":
    main()
