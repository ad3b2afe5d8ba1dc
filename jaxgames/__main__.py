"""`python -m jaxgames` is the `jaxgames` command."""

from jaxgames.cli.main import console

if __name__ == "__main__":
    console()
