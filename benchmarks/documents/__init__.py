"""What the index of the team's documents costs, on the Nextcloud that the environment names.

A new bot is given a share of a folder of mixed documents, with about ten passages each.

- First index: from the daemon's start until no file waits, beside listing and downloading the same files two
  at a time. A person chats meanwhile, and again afterwards. The bridge's requests for files are counted at a
  proxy, which the bare download goes through too.
- Search: `request.documents.asearch` as timed inside an agent, for an asker whom a group admits, beside a
  PROPFIND of one file from the same agent.
- Requests: those in an idle minute, and those that one changed file costs.

Uploading 10,000 files takes long. To do it once, write them into an account's files on the server with
`python -m benchmarks.documents.corpus DIR`, run `occ files:scan`, and name the account with --owner.

`python -m benchmarks.documents.quality` measures how often the right document comes first.
"""
