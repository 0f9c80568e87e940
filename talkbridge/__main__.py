"""`python -m talkbridge`."""

from talkbridge.cli import main

main()
