"""The yardstick for intake: a Flask route that reads JSON, answers JSON and stores nothing."""

from flask import Flask, request

app = Flask(__name__)


@app.post("/api/v1/orders")
def echo():
    return request.get_json(), 201
