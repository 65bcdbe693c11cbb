from nextpick.cli.main import main

main()
