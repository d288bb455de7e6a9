"""Webhook messages that their receivers have not yet acknowledged."""

from typing import NamedTuple

from muse_online.store.database import Database


class OutboxMessage(NamedTuple):
    change_number: int
    body: str


class OutboxStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_message(self, receiver: str, message: OutboxMessage) -> None:
        key = "outbox", message.change_number, receiver
        statement = "REPLACE INTO outbox VALUES (?, ?, ?)"
        self._database.stage_statement(key, statement, message.change_number, receiver, message.body, durable=True)

    def delete_message(self, receiver: str, change_number: int) -> None:
        key = "outbox", change_number, receiver
        statement = "DELETE FROM outbox WHERE change = ? AND receiver = ?"
        self._database.stage_statement(key, statement, change_number, receiver)

    def read_messages(self, receiver: str) -> list[OutboxMessage]:
        query = "SELECT change, body FROM outbox WHERE receiver = ? ORDER BY change"
        return [OutboxMessage(*row) for row in self._database.fetch_rows(query, receiver)]
