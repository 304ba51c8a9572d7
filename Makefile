BIN := .venv/bin
export AWS_EC2_METADATA_DISABLED := true

.PHONY: run demo test lint soak bench lock clean

# Start a server with a small cached dataset. DATA=folder takes your own; PORT=N picks the port.
run:
	@scripts/python-env run
	@exec $(BIN)/python -m examples.first_run

# Start a server with several teams, clusters, versions and runs to look at.
demo:
	@scripts/python-env run
	@exec $(BIN)/python -m examples.demo

# ARGS goes to pytest, as in: make test ARGS='-k push'
test: lint
	@scripts/system-tools test
	$(BIN)/pytest -n 3 $(ARGS)
	@# Row locks do nothing on SQLite, so the races run again. 5 means that ARGS selects none of them.
	TEST_ON_POSTGRESQL=1 $(BIN)/pytest -n 3 -o testpaths=tests/jobs $(ARGS) || [ $$? = 5 ]

lint:
	@scripts/python-env dev
	@scripts/lint

# The short form of this is part of `make test`.
soak:
	@scripts/python-env dev
	@scripts/system-tools test
	SOAK_KILLS=100 $(BIN)/pytest -s --timeout=0 tests/product/test_soak.py $(ARGS)

# ARGS names the cases to run.
bench:
	@scripts/python-env dev
	@scripts/system-tools bench
	$(BIN)/python -m benchmarks $(ARGS)

# After changing dependencies. ARGS=--upgrade moves every pin.
lock:
	@scripts/lock $(ARGS)

# Removes what the commands above installed, and the data of `make run` and `make demo`.
clean:
	@for home in .warmset .warmset-demo; do [ ! -d $$home ] || find $$home -type d -exec chmod u+w {} +; done
	rm -rf .warmset .warmset-demo .venv .tools
