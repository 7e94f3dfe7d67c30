"""The entry point of ``python -m bitsift``."""

from bitsift.cli.app import main

if __name__ == "__main__":
    main()
