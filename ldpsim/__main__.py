"""`python -m ldpsim`."""

from ldpsim.cli import main

if __name__ == "__main__":
    main()
