"""Declares every command: a typed function, and the record that it returns.

The parser, the Invoke task, the help, the API method and the JSON are all derived from those two. This table
lets --help list the commands, and a run load only the module that it needs.
"""

# Heading -> command -> (module, summary). The function has the command's name, with _ for the dot.
GROUPS = {
    "Worker": {
        "card.claim": ("cards", "Take a card, and with it the files that it owns."),
        "narrow": ("narrow", "Run the smallest checks that prove your own change."),
        "commit": ("commits", "Commit exactly these paths, or the card's."),
        "card.done": ("narrow", "Close a card whose narrow checks pass on its files."),
        "escalate": ("conflicts", "Report a conflict between two cards to the coordinator."),
        "alone": ("blame", "Run any command without the other cards' edits."),
        "restore": ("restores", "Put a file back, and prove that it matches its source."),
        "card.recover": ("restores", "Put a card's lost work back, or accept the loss."),
    },
    "Coordinator": {
        "start": ("epics", "Open an epic: record the base, save the tree, install."),
        "card.add": ("cards", "Add a card: one worker's share of the epic."),
        "card.import": ("imports", "Add or update cards from a tracker's export."),
        "card.amend": ("cards", "Change the given fields of a card."),
        "card.list": ("cards", "List the epic's cards."),
        "card.drop": ("cards", "Give up a card. Its files are saved and left as they are."),
        "card.undo": ("restores", "Take one card's changes back out of the tree."),
        "status": ("status", "Show the cards, and the next thing to do."),
        "waves": ("waves", "Plan the open cards into waves that can run at once."),
        "brief": ("waves", "Print what to hand a card's worker."),
        "dispatch": ("dispatch", "Take the open cards to a seal, with a worker for each."),
        "resolve": ("conflicts", "Settle a conflict that was escalated."),
        "install": ("epics", "Install again, or add a package, between checks."),
        "hold": ("commits", "Stop every commit and claim, or lift that hold."),
        "boundary": ("boundary", "Run every check once, in order, and seal the tree."),
        "blame": ("blame", "Find the first card with which a check fails."),
        "verify": ("boundary", "Exit 0 only if the tree as it is now is sealed."),
        "sync": ("ship", "Bring in the upstream branch, under everyone's work."),
        "ship": ("ship", "Turn a sealed epic into commits that each pass."),
        "finish": ("epics", "Close the epic. Needs a sealed tree."),
    },
    "Reports": {
        "log": ("log", "Show what happened, oldest first, refusals included."),
        "audit": ("reports", "Test what the epic claims, with evidence."),
        "report": ("reports", "Sum up the epic in Markdown, for a pull request."),
    },
    "Set-up": {
        "init": ("setup", "Write epic.toml and tasks.py from what the project has."),
        "doctor": ("setup", "Check the tools, dependencies, ignore files and config."),
        "schema": ("setup", "Print the JSON Schema of epic.toml, for editors."),
        "repair": ("commits", "Rebuild a damaged index from HEAD."),
    },
    "Locks": {
        "lock.run": ("locks", "Run a command while holding leases."),
        "lock.acquire": ("locks", "Take leases on resources, all or none."),
        "lock.renew": ("locks", "Extend leases that you hold."),
        "lock.release": ("locks", "Give back leases that you hold."),
        "lock.offer": ("locks", "Offer leases to another owner."),
        "lock.accept": ("locks", "Take over leases that were offered to you."),
        "lock.break": ("locks", "End someone else's leases, with a reason."),
        "lock.list": ("locks", "Show who holds what, and who is waiting."),
        "dump": ("waves", "Run an exclusive tool once, for many cards to read."),
        "serve": ("service", "Serve the locks over HTTP."),
        "token.issue": ("service", "Make an owner's token for the lock service."),
        "token.rotate": ("service", "Replace an owner's token, with a short overlap."),
        "token.revoke": ("service", "End an owner's token at once."),
        "token.list": ("service", "Show who has a token, and until when."),
    },
}
COMMANDS = {name: row for group in GROUPS.values() for name, row in group.items()}

# What plain --help lists, in the order of use. It has to fit on one screen.
EVERYDAY = {
    "Set-up": ("init", "doctor"),
    "Worker": ("card.claim", "narrow", "commit", "card.done", "escalate"),
    "Coordinator": ("card.add", "status", "boundary", "ship", "finish"),
}
