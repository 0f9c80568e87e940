"""A stage whose room is in chat style, and the steps that its tests share."""

import secrets

from talkbridge import Agent, Proposal
from talkbridge.talk.styles.references import read_reference

DONE = "Restarted web-1. Verified: health check green."


class Team:
    def __init__(self, stage):
        self.stage = stage
        self.alice, self.bob, self.moe, self.bot = stage.alice, stage.bob, stage.moe, stage.bot
        self.room, self.clock, self.config = stage.room, stage.clock, stage.config
        self.agent = stage.config["agents"]["ops"]
        stage.config["rooms"]["ops"]["style"] = "chat"
        if stage.simulator:
            stage.simulator.settings.poll_cache = True

    def match(self, *kinds):
        self.config["rooms"] |= {kind: {"match": kind, "agent": "ops"} for kind in kinds}

    def person(self, name, *rooms):
        account = self.stage.nextcloud.create_user(f"{name}-{secrets.token_hex(3)}", name.capitalize())
        for room in rooms:
            self.moe.add(room, account)
        return account

    def group(self, name, *members):
        return self.stage.nextcloud.create_group(f"{name} {secrets.token_hex(3)}", *members)

    def start(self, agent=None, **settings):
        self.stage.start(agent, **settings)

    def answer_to(self, message, person=None, room=None):
        """The bot's first plain reply."""

        def is_answer(row):
            reference = row.actor_id == self.bot.id and read_reference(row.reference)
            return reference and not reference.prefix and row.parent_id == message.id

        return (person or self.moe).wait_for(room or self.room, is_answer, message.id, 20)

    def ask(self, person, text, room=None, **how):
        room = room or self.room
        return self.answer_to(person.post(room, text, **how), person, room)

    def row(self, matches, after=0, room=None, person=None):
        """The bot's first row that matches."""
        return (person or self.moe).wait_for(
            room or self.room, lambda row: row.actor_id == self.bot.id and matches(row), after, 20
        )

    def reread(self, message, room=None):
        return next(row for row in self.moe.history(room or self.room) if row.id == message.id)

    def ending_of(self, proposal, room=None):
        """The proposal's last line, once it has been edited."""
        self.row(lambda row: row.system == "message_edited" and row.parent_id == proposal.id, room=room)
        return self.reread(proposal, room).text.splitlines()[-1]

    def said(self, room=None, person=None):
        """The texts of the bot's messages, once it has nothing left to do."""
        self.rest()
        rows = (person or self.moe).history(room or self.room)
        return [row.text for row in rows if row.actor_id == self.bot.id and not row.system]

    def rest(self):
        self.stage.bridge.wait_until(
            lambda bridge: bridge.core.is_idle and not bridge.core.store.posts.rooms_waiting()
        )

    def until_posted(self, task):
        """A reaction does not end a poll, so this asks the store."""
        self.stage.wait_for_store(
            lambda store: any(post.state == "sent" for post in store.posts.of_task(task))
        )

    def until_read(self, message, room=None):
        self.stage.wait_for_store(lambda store: store.rooms.has_seen(room or self.room, message.id), 20)


def quiet(ops, **more):
    """The ops agent with no words of its own."""

    def propose(request):
        verb, _, target = request.text.partition(" ")
        if verb not in ops.actions:
            return ops.asked.append(request.text) or f"You said {request.text}"
        return Proposal(ops.actions[verb](target=target), "it is down")

    return Agent(propose, actions=list(ops.actions.values()), **more)
