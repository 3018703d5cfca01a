"""A Redis client on OpenSSL: client.py blocking|asyncio|reading PORT CERTIFICATE. It heeds SSLKEYLOGFILE.

It answers each line of its input with "done":
  ROUNDS DEPTH SIZE   so many pipelines of so many SETs of that size, each with its GET
  reconnect           takes a new connection
  post PORT           sends a command as the body of an HTTPS request
  begin, finish       reads the start of a long reply in capitals, and the rest
"""

import asyncio
import socket
import ssl
import sys

mode, port, certificate = sys.argv[1], int(sys.argv[2]), sys.argv[3]
context = ssl.create_default_context(cafile=certificate)
context.load_cert_chain(certificate)


def request(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Blocking:
    async def open(self, port):
        self.socket = context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost")
        return self

    async def call(self, data, length):
        self.socket.sendall(data)
        while length:
            length -= len(self.socket.recv(length)) or sys.exit("the server has left")

    def close(self):
        self.socket.close()


class Reading:
    """It does its own writing, and starts its handshake with a read, as Node does."""

    async def open(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname="localhost")
        while not self.tls.version():
            self.read(1)
        return self

    def read(self, length):
        try:
            return self.tls.read(length)
        except ssl.SSLWantReadError:
            if self.outgoing.pending:
                self.socket.sendall(self.outgoing.read())
            else:
                self.incoming.write(self.socket.recv(1 << 16))
            return b""

    async def call(self, data, length):
        self.tls.write(data)
        self.socket.sendall(self.outgoing.read())
        while length:
            length -= len(self.read(length))

    def close(self):
        self.socket.close()


class Asyncio:
    async def open(self, port):
        self.reader, self.writer = await asyncio.open_connection(
            "127.0.0.1", port, ssl=context, server_hostname="localhost"
        )
        return self

    async def call(self, data, length):
        self.writer.write(data)
        await self.reader.readexactly(length)

    def close(self):
        self.writer.close()


async def main():
    kind = {"blocking": Blocking, "asyncio": Asyncio, "reading": Reading}[mode]
    connection = await kind().open(port)
    while line := sys.stdin.readline().split():
        if line == ["reconnect"]:
            connection.close()
            connection = await kind().open(port)
        elif line == ["begin"]:
            await connection.call(request(b"ECHO", b"A" * 100_000), 100)
        elif line == ["finish"]:
            await connection.call(b"", len(b"$100000\r\n\r\n") + 100_000 - 100)
        elif line[0] == "post":
            web = await kind().open(int(line[1]))
            await web.call(b"POST / HTTP/1.1\r\n\r\n", 0)
            await web.call(request(b"GET", b"in-a-body"), 0)
            web.close()
        else:
            rounds, depth, size = map(int, line)
            value = b"canary".ljust(size, b"v")
            pair = request(b"SET", b"page:%d" % size, value) + request(b"GET", b"page:%d" % size)
            for _ in range(rounds):
                await connection.call(pair * depth, len(b"+OK\r\n$%d\r\n%s\r\n" % (len(value), value)) * depth)
        print("done", flush=True)


asyncio.run(main())
