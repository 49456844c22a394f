"""`python -m emulate`, for where the command `emulate` is not on the path."""

from emulate.cli import main

if __name__ == "__main__":
    main()
