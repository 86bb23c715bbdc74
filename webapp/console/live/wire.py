"""Socket.IO, with limits on what a client can make us hold."""

from collections.abc import Collection
from typing import Any

from flask import Flask
from flask_socketio import SocketIO

MOST_INCOMING_BYTES = 16_384
MOST_UNSENT_PACKETS = 8


class Wire:
    def __init__(self, app: Flask) -> None:
        self.socketio = SocketIO(
            app, async_mode="gevent", transports=["websocket"], max_http_buffer_size=MOST_INCOMING_BYTES
        )
        self._server = self.socketio.server
        self._cap_incoming_messages()

    def _cap_incoming_messages(self) -> None:
        """Engine.IO checks a message's size only once it holds all of it."""
        engine = self._server.eio
        websocket = engine._async["websocket"]

        def capped(handler: Any, server: Any) -> Any:
            made = websocket(handler, server)
            made.server_args["max_message_size"] = MOST_INCOMING_BYTES
            return made

        engine._async = {**engine._async, "websocket": capped}

    def send(self, event: str, data: object, sids: Collection[str]) -> None:
        if sids:
            self._server.emit(event, data, to=list(sids))

    def keeps_up(self, sid: str) -> bool:
        """A client's outgoing queue has no bound of its own."""
        socket = self._socket(sid)
        return socket is not None and socket.queue.qsize() < MOST_UNSENT_PACKETS

    def dismiss(self, sid: str) -> None:
        """The page is told that this is on purpose, so it loads again."""
        if socket := self._socket(sid):
            self._server.disconnect(sid)
            socket.close(wait=False)

    def _socket(self, sid: str) -> Any:
        return self._server.eio.sockets.get(self._server.manager.eio_sid_from_sid(sid, "/"))
