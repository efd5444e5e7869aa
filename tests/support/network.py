"""Two shards of two replicas as real processes, with a link of its own between every two parties."""

from contextlib import ExitStack, contextmanager

from links import Link

SHARDS = ("0/2", "1/2") * 2
GRACE_SECONDS = 10


class Network(ExitStack):
    """By server: the link from the clients, those to PostgreSQL's hosts, and one to each other server."""

    def __init__(self, root, postgres, make):
        super().__init__()
        self.servers, self.from_clients, self.to_postgres, self.to_peers = [], {}, {}, {}
        for number, shard in enumerate(SHARDS):
            hosts, url = [self._link(port) for port in postgres.ports], postgres.url()
            for port, link in zip(postgres.ports, hosts, strict=True):
                url = url.replace(f"127.0.0.1:{port}", link.address)
            options = "--shard", shard, "--grace", str(GRACE_SECONDS), "--log-level", "debug"
            self.servers.append(server := make(root / str(number), "--postgres", url, *options))
            self.to_postgres[server], self.from_clients[server] = hosts, self._link(server.address)
        for server in self.servers:
            self.to_peers[server] = {
                each: self._link(each.address) for each in self.servers if each != server
            }
            server.routes = {each.address: link.address for each, link in self.to_peers[server].items()}
            self.enter_context(server)
        self.addresses = ",".join(link.address for link in self.from_clients.values())

    def other_shard(self, server):
        return self.servers[1 - self.servers.index(server) % 2 :: 2]

    def _link(self, place):
        return self.enter_context(Link(str(place).rpartition(":")[2]))


@contextmanager
def spoiling(links, how, directions, random):
    with ExitStack() as stack:
        for link in links:
            if how == "slow":
                stack.enter_context(link.slow(random.uniform(0.05, 0.3), directions))
            elif how == "cut":
                stack.enter_context(link.cut(directions))
            else:
                stack.enter_context(link.black_hole(directions, spare_new=how == "hang"))
        yield
