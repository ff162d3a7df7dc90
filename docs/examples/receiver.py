"""Stands in for a pager: prints what Apprise sends to json://127.0.0.1:PORT. Run: python receiver.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        page = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(page["title"], page["message"], sep="\n", flush=True)
        self.send_response_only(200)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Pager)
print(f"Listening on port {server.server_port}.", flush=True)
server.serve_forever()
