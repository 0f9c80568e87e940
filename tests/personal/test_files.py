"""Finding, reading and saving a person's own files."""

import unicodedata

import pytest

from talkbridge.language import english
from talkbridge.nextcloud import SaveFile
from talkbridge.personal import write_steps
from talkbridge.personal.file_writes import LONGEST_CONTENT
from talkbridge.personal.files import clean_path, linked_file_id
from talkbridge.sdk.outputs import Unknown
from tests.support.cloud import needs_a_real_server, refused
from tests.support.saying import saying

pytestmark = pytest.mark.anyio

ODD_NAME = "Q1 & Q2 <100%> #1?+ü_%41.md"


async def content(person, file):
    return (await person.files.read(file, 1000))[1]


async def found(person, words):
    return sorted(each.path for each in await person.files.search(words, by_content=False))


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        (" /Notes//./plan.md\n", "Notes/plan.md"),
        ("a..b/...", "a..b/..."),
        (unicodedata.normalize("NFD", "Büro"), "Büro"),
    ],
)
def test_a_path_is_taken_as_people_type_it(typed, path):
    assert clean_path(typed) == path


@pytest.mark.parametrize(
    "path", ["..", "../bob/a", "a/../../b", "a/.. /b", "a\\..", "a\0", "ftp://a/b", "a" * 1001]
)
def test_a_path_that_could_lead_elsewhere_is_refused(path):
    with refused("own_file.bad_path"):
        clean_path(path)


@pytest.mark.parametrize(
    ("link", "file_id"),
    [
        ("/f/12", "12"),
        ("/cloud/index.php/f/12?openfile=true", "12"),
        ("/apps/files/files/12?dir=/f/3&openfile=true", "12"),
        ("/apps/files/?dir=/A&openfile=12", "12"),
        ("/apps/files/?fileid=12", "12"),
        ("/apps/files/?dir=/f/3", None),
        ("/s/AbC123", None),
    ],
)
def test_a_link_gives_its_files_id(link, file_id):
    assert linked_file_id(link) == file_id


async def test_a_file_is_found_listed_and_read_by_path_or_link(alice):
    await alice.make_folder("My work")
    for name in (ODD_NAME, "Budget 2027.csv", "100 items.txt"):
        await alice.put_file(f"My work/{name}", name.encode())
    assert await found(alice, "2027 BUDGET") == ["My work/Budget 2027.csv"]
    assert await found(alice, "<100%> &") == await found(alice, "100%") == [f"My work/{ODD_NAME}"]
    assert await found(alice, "100_") == []
    assert not await alice.files.has_content_search()
    *_, odd = listed = await alice.files.children("/My work/")
    assert [each.size for each in listed] == [13, 15, len(ODD_NAME.encode())]
    assert await content(alice, odd.path) == await content(alice, f"<{odd.link}>") == ODD_NAME.encode()
    [folder] = await alice.files.search("my work", by_content=False)
    assert folder.is_folder
    assert folder in await alice.files.children("")
    assert await alice.files.children(folder.link) == listed
    assert await alice.files.children(f"{alice.account.session.url}/apps/files/?dir=/My%20work") == listed


async def test_what_cannot_be_read_has_its_reason(cloud, alice, bob):
    await bob.put_file("secret.txt", b"bob's")
    [secret] = await bob.files.search("secret", by_content=False)
    await alice.make_folder("Work")
    await alice.put_file("large.txt", b"x" * 1001)
    for file, reason in {
        secret.link: "own_file.link_unknown",
        f"%2e%2e/{bob.id}/secret.txt": "own_file.missing",
        f"{cloud.url}/index.php/s/AbC123": "own_file.not_a_file_link",
        "Work": "own_file.is_folder",
        "": "own_file.is_folder",
        "large.txt": "own_file.too_large",
    }.items():
        with refused(reason):
            await content(alice, file)
    for folder, reason in {"Play": "own_file.no_folder", "large.txt": "own_file.not_a_folder"}.items():
        with refused(reason):
            await alice.files.children(folder)
    with refused("own_file.bad_search"):
        await found(alice, " \0 ")
    cloud.network.methods.clear()
    with refused("own_file.other_server"):
        await content(alice, "https://other.invalid/f/1")
    assert cloud.network.methods == []


async def test_saving_says_whether_it_replaces_a_file(alice):
    first = await alice.do(SaveFile(target=ODD_NAME, content="één\r\n"))
    assert first.startswith(saying("own_heading.new_file", path=f"`{ODD_NAME}`"))
    assert await content(alice, ODD_NAME) == "één\r\n".encode()
    second = await alice.prepare(SaveFile(target=ODD_NAME, content="two"))
    assert second.heading.reason == "own_heading.replace_file"
    assert [(each.reason, each.arguments["count"]) for each in second.details] == [("own_detail.replaces", 7)]


async def test_the_content_is_shown_whole_and_cannot_leave_its_block(alice):
    write = await alice.prepare(SaveFile(target="a.md", content="  a\n```\n**b**\u202e\rc\n"))
    assert english(write.outline).endswith("\n````\n  a\n```\n**b**[U+202E][U+000D]c\n````")


@pytest.mark.parametrize(
    ("target", "text", "reason"),
    [
        ("Missing/a.md", "", "own_file.no_folder"),
        ("Work", "", "own_file.is_folder"),
        ("New/", "", "own_file.is_folder"),
        ("../a.md", "", "own_file.bad_path"),
        ("Work/plan.ODT", "", "own_file.not_text"),
        ("a.md", "x" * (LONGEST_CONTENT + 1), "own_write.too_long"),
        ("a.md", "\u200b" * LONGEST_CONTENT, "own_write.too_long_to_show"),
    ],
    ids=lambda value: ascii(value[:9]),
)
async def test_a_save_that_could_not_work_is_not_proposed(alice, target, text, reason):
    await alice.make_folder("Work")
    with refused(reason):
        await alice.prepare(SaveFile(target=target, content=text))


@pytest.mark.parametrize(("before", "reason"), [(b"old", "own_write.changed"), (None, "own_write.appeared")])
async def test_a_change_after_the_proposal_is_never_overwritten(alice, before, reason):
    if before:
        await alice.put_file("a.md", before)
    write = await alice.prepare(SaveFile(target="a.md", content="the agent's"))
    await alice.put_file("a.md", b"somebody's")
    for step in (write_steps.check, write_steps.run):
        with refused(reason):
            await step(write, alice.account)
    assert await content(alice, "a.md") == b"somebody's"


async def test_a_change_after_the_agent_read_the_file_is_never_overwritten(alice):
    await alice.put_file("a.md", b"old")
    await content(alice, "/a.md")
    await alice.put_file("a.md", b"somebody's")
    with refused("own_write.changed"):
        await alice.prepare(SaveFile(target="a.md", content="old, and more"))


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (507, "own_write.no_space"),
        (423, "own_write.locked"),
        (403, "own_write.forbidden"),
        (404, "own_write.folder_gone"),
        (400, "own_write.not_accepted"),
        (500, "own_write.server_error"),
    ],
)
async def test_a_refused_write_has_its_reason(cloud, alice, status, reason):
    write = await alice.prepare(SaveFile(target="a.md", content="a"))
    cloud.network.faults["PUT"] = False, status
    with refused(reason):
        await write_steps.run(write, alice.account)


@pytest.mark.parametrize("status", [None, 500, 504])
async def test_a_write_whose_answer_was_lost_is_found_on_the_server(cloud, alice, status):
    cloud.network.faults["PUT"] = True, status
    await alice.do(SaveFile(target="a.md", content="a"))
    assert cloud.network.methods.count("PUT") == 1


async def test_a_lost_write_that_is_not_there_yet_is_unknown_and_not_sent_again(cloud, alice):
    write = await alice.prepare(SaveFile(target="a.md", content="a"))
    cloud.network.faults["PUT"] = False, None
    with pytest.raises(Unknown):
        await write_steps.run(write, alice.account)
    assert cloud.network.methods.count("PUT") == 1


@needs_a_real_server
async def test_the_server_refuses_as_we_expect(cloud, alice):
    await alice.make_folder("Work")
    gone = await alice.prepare(SaveFile(target="Work/a.md", content="a"))
    await alice.send("DELETE", alice.files.address("Work"))
    with refused("own_write.folder_gone"):
        await write_steps.run(gone, alice.account)
    with refused("own_write.not_accepted"):
        await alice.do(SaveFile(target=".htaccess", content="a"))
    await cloud.admin("PUT", f"/ocs/v2.php/cloud/users/{alice.id}", form={"key": "quota", "value": "1 B"})
    with refused("own_write.no_space"):
        await alice.do(SaveFile(target="a.md", content="too much"))


@needs_a_real_server
async def test_a_shared_folder_is_pointed_out_to_both_sides(alice, bob):
    for folder, permissions in (("Team", 15), ("Rules", 1)):
        await alice.make_folder(folder)
        share = {"path": folder, "shareType": 0, "shareWith": bob.id, "permissions": permissions}
        await alice.send("POST", "/ocs/v2.php/apps/files_sharing/api/v1/shares", form=share)
    await alice.make_folder("Team/Inner")
    for person in (alice, bob):
        shown = await person.do(SaveFile(target=f"Team/Inner/{person.id}.md", content="a"))
        assert saying("own_detail.shared_file") in shown
    assert await found(bob, alice.id) == [f"Team/Inner/{alice.id}.md"]
    with refused("own_write.forbidden"):
        await bob.prepare(SaveFile(target="Rules/a.md", content="a"))
