BIN := .venv/bin
# eatmydata, if it is installed, makes fsync return at once. On a local disk, only a power cut could tell.
PYTEST = $$(command -v eatmydata) $(BIN)/pytest
export AWS_EC2_METADATA_DISABLED := true
# Without cached bytecode, each test worker would compile the project and rewrite the tests' assertions again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo quick test lint soak bench lock clean

# Start a server with a small cached dataset. DATA=folder takes your own; PORT=N picks the port.
run:
	@scripts/python-env run
	@exec $(BIN)/python -m examples.first_run

# Start a server with several teams, clusters, versions and runs to look at.
demo:
	@scripts/python-env run
	@exec $(BIN)/python -m examples.demo

# Lint, and run the tests of jobs and units that are marked neither `slow` nor `lake`. ARGS goes to pytest.
quick: export TESTS = $(PYTEST) -n 3 --dist=worksteal -m 'not slow and not lake' -o testpaths='tests/jobs tests/unit' $(ARGS)
quick:
	@scripts/python-env dev
	@scripts/beside "$$TESTS" scripts/lint

# Lint, and run every test. ARGS goes to pytest, as in: make test ARGS='-k push'
# Row locks do nothing on SQLite, so tests/jobs also runs on PostgreSQL. Status 5 means that ARGS selects none of it.
test: export TESTS = $(PYTEST) -n 3 $(ARGS)
test: export TESTS_ON_POSTGRESQL = TEST_ON_POSTGRESQL=1 $(PYTEST) -q -o testpaths=tests/jobs $(ARGS) || [ $$? = 5 ]
test: lint
	@scripts/system-tools test
	@scripts/beside "$$TESTS" "$$TESTS_ON_POSTGRESQL"

lint:
	@scripts/python-env dev
	@scripts/lint

# Kill the hub's processes many times while they work. `make test` runs a short form of this.
soak:
	@scripts/python-env dev
	@scripts/system-tools test
	SOAK_KILLS=100 $(BIN)/pytest -s --timeout=0 tests/product/test_soak.py $(ARGS)

# Run the benchmarks. ARGS names the cases.
bench:
	@scripts/python-env dev
	@scripts/system-tools bench
	$(BIN)/python -m benchmarks $(ARGS)

# Pin the dependencies again, after a change to them. ARGS=--upgrade moves every pin.
lock:
	@scripts/lock $(ARGS)

# Remove what the commands above installed, and the data of `make run` and `make demo`.
clean:
	@for home in .warmset .warmset-demo; do [ ! -d $$home ] || find $$home -type d -exec chmod u+w {} +; done
	rm -rf .warmset .warmset-demo .venv .tools
