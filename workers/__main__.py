from workers.cli import main

main(prog_name="warmset-server")
