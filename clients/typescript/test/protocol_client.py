"""Plays arena on the websockets package, using only what docs/protocol.md describes."""

import asyncio
import json
import sys

import websockets


class Session:
    def __init__(self):
        self.received = 0
        self.waiting = []

    async def open(self, hello):
        self.socket = await websockets.connect(f"ws://127.0.0.1:{sys.argv[1]}/ws")
        await self.send("hello", hello)
        [[kind, welcome]] = json.loads(await self.socket.recv())
        assert kind == "welcome", kind
        return welcome

    async def send(self, *message):
        await self.socket.send(json.dumps(message))

    async def next(self, kind, name):
        while True:
            while not self.waiting:
                for message in json.loads(await self.socket.recv()):
                    assert message[0] != "bye", message
                    if message[0] == "ping":
                        await self.send("ack", self.received)
                    else:
                        self.received += 1
                        self.waiting.append(message)
            message = self.waiting.pop(0)
            if message[:2] == [kind, name]:
                return message[2]


async def main():
    session = Session()
    welcome = await session.open({"guest": "a python guest's secret"})
    me = (await session.next("fact", "Arena.Seat"))["fighter"]
    await session.send("intent", 1, "Arena.Rename", "Python")
    assert await session.next("reply", 1) == "Python"

    await session.send("intent", 2, "Arena.Steer", {"x": 1, "y": 0, "aim": 0, "fire": True})
    while True:
        frame = await session.next("fact", "Arena.Frame")
        if any(fighter["id"] == me and fighter["x"] > 900 for fighter in frame["fighters"]):
            break

    await session.socket.close(4000)
    again = await session.open({"resume": welcome["key"], "received": session.received})
    assert (again["session"], again["intents"]) == (welcome["session"], 2)
    for step in range(1, 10):
        assert (await session.next("fact", "Arena.Frame"))["number"] == frame["number"] + step
    await session.socket.close()
    print("moved, was answered, and resumed")


asyncio.run(asyncio.wait_for(main(), 90))
