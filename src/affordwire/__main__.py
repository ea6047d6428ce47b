"""`python -m affordwire`, which is how torchrun starts it."""

from affordwire.cli import main

if __name__ == "__main__":
    main()
