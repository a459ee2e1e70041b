"""The two kinds of socket: the collector's, which is the only one that binds, and its peers'."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from e2ephy.errors import E2EError
from e2ephy.model.file import MAX_BYTES
from e2ephy.transport.address import Address
from e2ephy.transport.keys import read_keys
from e2ephy.transport.messages import Bare, Message, decode, encode

HEARTBEAT_SECONDS = 0.2
SILENCE_SECONDS = 1.5  # after this, a part counts as gone
_QUEUE = 256  # messages that may wait for one peer
_log = logging.getLogger("e2ephy")


def _open(context: zmq.Context, kind: int, address: Address) -> zmq.Socket:
    socket = context.socket(kind)
    socket.linger, socket.hwm, socket.maxmsgsize = 100, _QUEUE, MAX_BYTES
    socket.ipv6 = ":" in address.host
    # TCP notices a pulled cable. ZMTP's heartbeats would too, but with a full queue they abort the
    # process (zeromq/libzmq#3937).
    socket.tcp_keepalive = socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = 1
    socket.tcp_maxrt = 5000
    return socket


class Listener:
    """The collector's socket.

    Args:
        complain: Told about each stranger and each message that makes no sense.
    """

    def __init__(self, address: Address, complain: Callable[[str], None]) -> None:
        keys = read_keys(address.keys, "collector") if address.keys else None
        self._context, self._complain = zmq.Context(), complain
        self._socket = _open(self._context, zmq.ROUTER, address)
        self._socket.router_mandatory = True
        self._events = self._socket.get_monitor_socket(
            zmq.EVENT_ACCEPTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        )
        self._unproven = 0  # connections that have yet to shake hands
        self._gate = self._context.socket(zmq.REP)  # ZMQ asks here whom to admit
        self._gate.bind("inproc://zeromq.zap.01")
        self._peer_key = z85.decode(keys[2]) if keys else None
        if keys:
            self._socket.curve_publickey, self._socket.curve_secretkey = keys[:2]
            self._socket.curve_server, self._socket.zap_domain = True, b"gr-e2e"
        self._poller = zmq.Poller()
        for socket in (self._socket, self._events, self._gate):
            self._poller.register(socket, zmq.POLLIN)
        try:
            self._socket.bind(str(address))
        except zmq.ZMQError as error:
            self.close()
            raise E2EError(
                f"cannot listen on {address}: {zmq.strerror(error.errno).lower()}; choose "
                "another --endpoint"
            ) from None
        self.endpoint: str = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self, timeout_ms: int) -> Iterator[tuple[bytes, Message]]:
        """Yield the peers and messages that arrive within `timeout_ms`."""
        self._poller.poll(timeout_ms)
        self._admit()
        for _ in range(_QUEUE):
            if not self._socket.poll(0):
                return
            peer, *parts = self._socket.recv_multipart()
            try:
                message = decode(parts)
            except E2EError as error:
                self._complain(f"ignored a message: {error}")
            else:
                yield peer, message

    def _admit(self) -> None:
        """Let in only the holders of the peers' key, and speak up about those who fail."""
        while self._gate.poll(0):
            version, request, *_, key = self._gate.recv_multipart()
            status = b"200" if key == self._peer_key else b"400"
            self._gate.send_multipart([version, request, status, b"", b"", b""])
        while self._events.poll(0):
            event = recv_monitor_message(self._events)["event"]
            if event == zmq.EVENT_DISCONNECTED and self._unproven:
                self._complain(
                    "refused a connection: expected a gr-e2e block or command with the same keys, "
                    "if any, as this collector; a stock ZMQ sink cannot talk to it"
                )
            self._unproven = max(0, self._unproven + (1 if event == zmq.EVENT_ACCEPTED else -1))

    def send(self, peer: bytes, message: Message) -> bool:
        """Send without waiting. Return False if `peer` has gone or is not keeping up."""
        try:
            self._socket.send_multipart([peer, *encode(message)], zmq.NOBLOCK)
        except zmq.ZMQError:
            return False
        return True

    def close(self) -> None:
        """Free the port."""
        self._socket.disable_monitor()
        self._context.destroy(0)


class Peer:
    """A connection to the collector, kept by a thread of its own, so that no caller ever waits.

    Args:
        heartbeat: Returns the message that says who this is. It is sent again at once on a change.
        handle: Called on the connection's thread with each message that arrives.
    """

    def __init__(
        self, address: Address, heartbeat: Callable[[], Message], handle: Callable[[Message], None]
    ) -> None:
        self._address, self._heartbeat, self._handle = address, heartbeat, handle
        self._keys = read_keys(address.keys, "peer") if address.keys else None
        self._outbox: deque[Message] = deque()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._beat_due = 0.0
        self.dropped = 0
        self.is_connected = False
        """Whether the last heartbeat found a connection. A collector that stalls keeps its own."""

    def start(self) -> None:
        """Connect, and keep reconnecting, in the background."""
        context = zmq.Context()
        socket = _open(context, zmq.DEALER, self._address)
        socket.immediate = True  # queue nothing for a collector that is not there
        if self._keys:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = self._keys
        try:
            socket.connect(str(self._address))
        except zmq.ZMQError as error:
            context.destroy(0)
            raise E2EError(
                f"cannot connect to {self._address}: {zmq.strerror(error.errno)}"
            ) from None
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, args=(socket,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Say goodbye and close, within a fraction of a second."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def send(self, message: Message) -> None:
        """Queue `message`, or count it as dropped."""
        if len(self._outbox) < _QUEUE:
            self._outbox.append(message)
        else:
            self.dropped += 1

    def beat_now(self) -> None:
        """Send the heartbeat early, because what it says has changed."""
        self._beat_due = 0.0

    def _run(self, socket: zmq.Socket) -> None:
        try:
            while not self._stopping.is_set():
                if time.monotonic() >= self._beat_due:
                    self._beat_due = time.monotonic() + HEARTBEAT_SECONDS
                    self.is_connected = _sent(socket, self._heartbeat())
                self._flush(socket)
                if socket.poll(10):
                    try:
                        self._handle(decode(socket.recv_multipart()))
                    except E2EError as error:
                        _log.warning("Ignored a message from the collector: %s", error)
            self._outbox.append(Bare(kind="goodbye"))
            self._flush(socket)
        finally:
            socket.close()
            socket.context.term()

    def _flush(self, socket: zmq.Socket) -> None:
        while self._outbox:
            if not _sent(socket, self._outbox.popleft()):
                self.dropped += 1


def _sent(socket: zmq.Socket, message: Message) -> bool:
    try:
        socket.send_multipart(encode(message), zmq.NOBLOCK)
    except zmq.Again:
        return False
    return True
