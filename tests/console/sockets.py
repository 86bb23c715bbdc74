"""A page's socket without a browser: Socket.IO's packets, by hand, on a WebSocket."""

import json

import websocket


class Socket:
    def __init__(self, url, client=None, page="", **options):
        cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items()) if client else None
        address = f"ws{url.removeprefix('http')}/socket.io/?EIO=4&transport=websocket"
        self.raw = websocket.create_connection(address, 30, cookie=cookie, http_no_proxy=["*"], **options)
        self.raw.recv()
        self.page, self.parts, self._early = page, {}, []
        self.raw.send("40" + json.dumps({"page": page}))
        while (packet := self.raw.recv()).startswith("42"):
            self._early.append(packet)
        self.admitted = packet.startswith("40")

    def next_event(self):
        """None once the server has ended the socket."""
        while (packet := self._early.pop(0) if self._early else self.raw.recv()) == "2":
            self.raw.send("3")
        return json.loads(packet[2:]) if packet.startswith("42") else None

    def next_frame(self):
        while (event := self.next_event())[0] != "frame" or event[1]["page"] != self.page:
            pass
        self.parts |= event[1]["parts"]
        return event[1]["parts"]

    def until_shown(self, text):
        """Return the frame that brought it."""
        while text not in "".join((frame := self.next_frame()).values()):
            pass
        return frame

    def until_ended(self):
        while self.next_event():
            pass
