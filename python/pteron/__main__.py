"""The `pteron` command. Mostly, it hands the process over to the bundled program."""

import os
import subprocess
import sys

from ._commands import COMMANDS, execute
from ._errors import Error
from ._locate import command_path


def main() -> None:
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        sys.exit(execute(sys.argv[1], sys.argv[2:]))
    try:
        if sys.platform == "win32":  # Its exec returns to the shell at once, and loses the status.
            sys.exit(subprocess.call([command_path(), *sys.argv[1:]]))
        os.execv(command_path(), ["pteron", *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"pteron: {error}")


if __name__ == "__main__":
    main()
