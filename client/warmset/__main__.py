from warmset._cli import main

main(prog_name="warmset")
