from demur.cli.main import main

main(prog_name="demur")
