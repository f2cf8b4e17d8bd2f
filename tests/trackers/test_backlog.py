def task(project, folder, task_id, status, after=""):
    text = f"---\nid: {task_id}\ntitle: T\nstatus: {status}\ndependencies: [{after}]\n---\n"
    project.write(f"backlog/{folder}/task-{int(task_id.partition('-')[2])} - T.md", text)


def board(project):
    project.run("card.import", "backlog")
    return {card["id"]: (card["status"], card["after"]) for card in project.ask("card.list")["cards"]}


def test_what_backlog_counts_as_finished_is_done(project):
    project.write("backlog/config.yml", "statuses: [To Do, Shipped]\n")
    task(project, "tasks", "TASK-001", "Shipped")
    task(project, "completed", "TASK-002", "Accepted")
    task(project, "tasks", "TASK-003", "To Do", "task-1, TASK-2")
    assert board(project) == {
        "TASK-001": ("done", []),
        "TASK-002": ("done", []),
        "TASK-003": ("todo", ["TASK-001", "TASK-002"]),
    }


def test_a_respelled_id_is_the_same_card(project):
    task(project, "tasks", "task-1", "To Do")
    board(project)
    task(project, "tasks", "TASK-001", "Done")
    assert board(project) == {"task-1": ("done", [])}


def test_notes_are_passed_over_and_a_broken_task_is_not(project):
    task(project, "tasks", "task-1", "To Do")
    for name, text in {"AGENTS.md": "# Notes\n", "empty.md": "", "rule.md": "---\nglobs: x\n---\n"}.items():
        project.write(f"backlog/tasks/{name}", text)
    assert list(board(project)) == ["task-1"]
    project.write("backlog/tasks/task-2 - T.md", "# No front matter\n")
    assert "task-2" in project.run("card.import", "backlog", code=2).text
