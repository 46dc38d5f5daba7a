from cskspec.cli import main

main()
