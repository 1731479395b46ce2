"""Plays framed_arena.rs on the websockets package, using only what docs/protocol.md describes."""

import asyncio
import itertools
import json
import sys

import websockets

STRIDE = 8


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


async def walk(session, player):
    """Steers to and fro until a step is seen. A bot may shoot the fighter, so one that jumps has only respawned."""
    last = None
    for intent in itertools.count(1):
        way = 1 if intent // 10 % 2 else -1
        await session.send("intent", intent, "Arena.Steer", {"x": way, "y": 0, "aim": 0, "fire": True})
        frame = await session.next("fact", "Test.Frame")
        place = frame["places"].get(player)
        if last and place and abs(place[0] - last[0]) == STRIDE and place[1] == last[1]:
            return intent
        last = place


async def main():
    session = Session()
    welcome = await session.open({"guest": "a python guest's secret"})
    intents = await walk(session, welcome["player"]) + 1
    await session.send("intent", intents, "Arena.Rename", "Python")
    assert await session.next("reply", intents) == "Python"
    frame = await session.next("fact", "Test.Frame")

    await session.socket.close(4000)
    again = await session.open({"resume": welcome["key"], "received": session.received})
    assert (again["session"], again["intents"]) == (welcome["session"], intents)
    for step in range(1, 10):
        assert (await session.next("fact", "Test.Frame"))["number"] == frame["number"] + step
    await session.socket.close()
    print("moved, was answered, and resumed")


asyncio.run(asyncio.wait_for(main(), 90))
