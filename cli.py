"""Run judgekit from a checkout: `python cli.py --help`."""

from judgekit.cli import main

if __name__ == "__main__":
    main()
