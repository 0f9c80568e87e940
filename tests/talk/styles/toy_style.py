"""A third style of room, whole in one file. It shouts, and takes only a reaction as an approval."""

from talkbridge.core.descriptions import answer_text, result_text
from talkbridge.store.operations import ProposalContent, ReplyContent, ResultContent, Send
from talkbridge.talk.styles import Style


class ShoutingStyle(Style):
    def task_ended(self, queue, task):
        if text := answer_text(task):
            queue.for_task(task, ReplyContent(text))

    def proposed(self, queue, room, task, proposal, is_new):
        queue.for_proposal(room, proposal, Send(ProposalContent(proposal.number), task.message_id))

    def close_proposal(self, queue, room, proposal, *, is_late):
        queue.for_proposal(room, proposal, Send(ResultContent(proposal.number)))

    def tell_askers(self, queue, room, proposal, *, is_late):
        pass

    def render(self, content, context):
        words = self.catalogue.render
        match content:
            case ProposalContent():
                return f"may I {words(context.proposal.title)}?".upper()
            case ResultContent():
                return words(result_text(context.proposal)).upper()
        return self.text_of(content).upper()

    def objection(self, proposal, form, rest, *, is_reply, quotes):
        return None if form == "reaction" else "thumbs only"
