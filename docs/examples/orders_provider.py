"""A stand-in for a payment provider and a courier. It keeps a ledger, and honours idempotency keys.

Run: python orders_provider.py [PORT]. A GET shows the ledger.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

ledger = []
answers = {}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Idempotency-Key"]
        if body.get("address") == "Atlantis":
            return self.reply(422, {"error": "we do not deliver there"})
        if key not in answers:
            ledger.append({"path": self.path, "key": key, **body})
            answers[key] = {"id": len(ledger), "order": body["order"]}
        self.reply(200, answers[key])

    def do_GET(self):
        self.reply(200, ledger)

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8750), Provider)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
