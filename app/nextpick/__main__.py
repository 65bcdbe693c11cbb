from nextpick_tools.cli.main import main

main()
