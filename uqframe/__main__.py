"""``python -m uqframe``."""

from uqframe.cli import main

if __name__ == "__main__":
    main(prog_name="uqframe")
