"""The operations on a server's collections. They work whichever collection the client is for."""

from palettedb_client.steps import Steps, call, once
from palettedb_client.verbs import Verbs, verb
from palettedb_core.validation import check_collection
from palettedb_proto.v1 import palettedb_pb2 as pb


class Catalog(Verbs):
    @verb
    def collections(self) -> Steps[list[str]]:
        """The names of the collections that this client's token may use, sorted."""
        return list((yield from call(self._settings, "ListCollections", pb.ListCollectionsRequest())).names)

    @verb
    def create_collection(self, name: str) -> Steps[None]:
        """Make an empty collection. A name that is in use fails with the reason `already_exists`."""
        request = pb.CreateCollectionRequest(name=check_collection(name))
        yield from self._connect()
        yield from once(self._settings, "CreateCollection", request, "the creation")

    @verb
    def drop_collection(self, name: str) -> Steps[None]:
        """Remove a collection with all its pictures. Raises NotFoundError for an unknown name."""
        request = pb.DropCollectionRequest(name=check_collection(name))
        yield from self._connect()
        yield from once(self._settings, "DropCollection", request, "the drop")

    def _connect(self) -> Steps[None]:
        """Unlike what follows it, this may be repeated until the server answers."""
        yield from call(self._settings, "ListCollections", pb.ListCollectionsRequest())
