from sondage.cli import main

main()
