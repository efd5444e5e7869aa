"""The command line's lists of hashes and features, against a cluster."""

import csv
import io
import json

from pictures import PHOTO_FOLDER, jpeg
from serving import ServerProcess, fill

CAT = "5feb5321f01da156898e2bf629a5d3438412cdbd23f48942464526315db33ffd"  # pdqhash's, of chelsea.png


def test_a_list_goes_in_at_one_server_and_out_at_another(cli, four, name, tmp_path):
    one, other = (f"grpc://{member.address}/{name}" for member in four.members[:2])
    cli("index", one, fill(tmp_path / "photos", {f"{n}.jpg": jpeg(n) for n in range(6)}))
    assert "pdq" in cli("add-feature", one, "pdq").out
    file = fill(tmp_path, {"list.csv": f"id,pdq,by\ncat,{CAT},north\n".encode()}) / "list.csv"
    assert "Indexed 1 record" in cli("index", one, "--csv", file).out
    hit = json.loads(cli("query", other, PHOTO_FOLDER / "chelsea.png", "--json").out)[0]
    assert (hit["id"], hit["relation"]) == ("cat", "edited")
    rows = list(csv.reader(io.StringIO(cli("export", other, "--csv", "-").out)))
    assert len(rows) == 8 and ["cat", CAT, "north"] in rows and all(row[1] for row in rows)


def test_the_first_server_chooses_the_schema(cli, cluster, tmp_path):
    with ServerProcess(tmp_path / "copy", "--postgres", cluster.url, "--no-thumbnails") as server:
        assert "Features: pdq; no thumbnails" in cli("info", server.url).out
