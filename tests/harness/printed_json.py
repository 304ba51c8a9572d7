"""What `--json` prints. Many commands print a job's result or a value of their own, which no schema describes."""

import json
import re
import shlex

from tests.harness.system import write_tree

# Each line builds on those before it. A command that only prints a route's reply need not be here.
_SCRIPT = """
push default/pets {folder}/pets
source add folder {folder}/lake
source test folder
source set folder --url {folder}/lake
import default/lake {folder}/lake
subset default/pets default/cats --include cat
files default/pets
split default/pets default/one=50 default/two=50 --stratify-by folder --dry-run
split default/pets default/one=50 default/two=50 --stratify-by folder
rename default/two default/three
delete default/three --dataset
undelete default/three
get default/pets {folder}/copy
diff default/pets default/cats
lineage default/cats
keep default/lake
warm default/pets --dry-run
warm default/pets --wait
path default/pets
status
where default/pets
replicate default/pets 1 --wait
verify default/pets
cache check local
cache prune local --dry-run
evict default/pets
cache history local
cache advise local
sweep default/grid train=default/pets --wait
usage
team add vision
team set vision --sso-group seers=member
grant vision --cluster local
revoke vision --cluster local
share default/pets --with vision
unshare default/pets --with vision
user add ada --team vision
user rm ada
token create
token revoke {id}
s3-keys create
s3-keys rm {access_key_id}
webhook add chat {url}/healthz
webhook deliveries chat
webhook rm chat
delete default/lake --dataset
source rm folder
cache add spare --cluster local --root {folder}/spare --capacity 1GB
cache drain spare
cache rm spare
"""


def of_commands(hub, folder):
    """By command, with `--dry-run` as one of its own."""
    write_tree(folder, {"pets/cat": b"meow", "pets/dog": b"woof", "lake/fish": b"blub"})
    printed, last = {}, {}
    for line in _SCRIPT.strip().splitlines():
        words = [
            word.format(folder=folder, url=hub.url, id=last.get("id"), access_key_id=last.get("access_key_id"))
            for word in shlex.split(line)
        ]
        value = json.loads(hub.cli(*words, "--json").stdout)
        name = re.match(r"(?:(?:source|cache|team|user|token|s3-keys|webhook) )?\w+", line)[0]
        printed[name + " --dry-run" * ("--dry-run" in words)] = value
        last = value if isinstance(value, dict) else {}
    return printed
