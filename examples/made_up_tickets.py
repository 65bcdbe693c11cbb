"""Made-up support tickets, for the guide to running a model in production."""

import random

OPENINGS = ["", "Hello. ", "Hi, ", "Good morning. ", "Urgent: ", "Sorry to write again. ", "Dear team, "]
CLOSINGS = ["", " Thanks.", " Please help.", " Can you look into it?", " It is the second time.", " Regards."]
TIMES = ["today", "since Monday", "this week", "again", "for days now", "since yesterday", "this month"]
PROBLEMS = {
    "billing": [
        "my card was charged twice",
        "the invoice shows the wrong amount",
        "I have been waiting for my refund",
        "you billed me for a plan that I cancelled",
    ],
    "shipping": [
        "my parcel has not arrived",
        "the tracking number shows nothing",
        "the courier has not delivered the box",
        "my delivery is stuck at the depot",
    ],
    "outage": [
        "the website is down",
        "the app crashes at the start",
        "your server answers with an error",
        "no page loads",
    ],
    "jobs": [
        "I want to apply for the internship",
        "I have had no reply to my job application",
        "I am asking whether you hire engineers",
        "I need to move my job interview",
    ],
}


def tickets(week: int, count: int, teams: list[str]) -> tuple[list[dict[str, str]], dict[str, str]]:
    """That week's items, and by id the team that each belongs to."""
    pick = random.Random(week).choice
    truth = {f"w{week}-{number}": teams[number % len(teams)] for number in range(count)}
    items = [
        {"id": ticket, "text": f"{pick(OPENINGS)}{pick(PROBLEMS[team])} {pick(TIMES)}.{pick(CLOSINGS)}"}
        for ticket, team in truth.items()
    ]
    return items, truth
