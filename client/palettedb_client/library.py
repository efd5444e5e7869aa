"""The operations on what records know of their files, and on the user's choices among duplicates."""

from collections.abc import Iterable

from palettedb_client.steps import Steps, call, stream
from palettedb_client.verbs import Verbs, verb
from palettedb_core import limits, validation
from palettedb_core.files import Move, StoredFile
from palettedb_proto import convert
from palettedb_proto.v1 import palettedb_pb2 as pb


class Library(Verbs):
    @verb
    def choose(
        self,
        *,
        keep: str | Iterable[str] = (),
        apart: Iterable[str] = (),
        forget: str | Iterable[str] = (),
        unkeep: str | Iterable[str] = (),
    ) -> Steps[None]:
        """Tell `duplicates` of keepers, and of pictures that are not duplicates. `forget` comes first."""
        keep, apart, forget, unkeep = validation.check_choices(keep, apart, forget, unkeep)
        request = pb.ChooseRequest(keep=keep, apart=apart, forget=forget, unkeep=unkeep)
        yield from call(self._settings, "Choose", request)

    @verb
    def files(self, ids: str | Iterable[str]) -> Steps[list[StoredFile]]:
        """What these records know of their files. Unknown ids are left out."""
        checked = validation.check_ids(ids)
        found: list[StoredFile] = []
        for start in range(0, len(checked), limits.BATCH_ITEMS):
            request = pb.FilesRequest(ids=checked[start : start + limits.BATCH_ITEMS])
            found += convert.read_all(StoredFile, (yield from call(self._settings, "Files", request)).files)
        return found

    @verb
    def stamps(self, folder: str) -> Steps[dict[str, str]]:
        """By id, the stamp of each record whose origin is in a folder; empty if the file must be read."""
        found: dict[str, str] = {}

        def receive(event: pb.StampsEvent) -> None:
            found.update(zip(event.ids, event.stamps, strict=True))

        request = pb.StampsRequest(folder=validation.check_origin(folder))
        yield from stream(self._settings, "Stamps", request, receive)
        return found

    @verb
    def move(self, moves: Iterable[Move]) -> Steps[int]:
        """Give records new ids and files in one commit, keeping all else, and say how many moved."""
        request = pb.MoveRequest()
        convert.fill_all(request.moves, validation.check_moves(moves))
        return int((yield from call(self._settings, "Move", request)).moved)
