"""`python -m e2ephy` is `gr-e2e`."""

from e2ephy.cli.main import main

if __name__ == "__main__":
    main()
