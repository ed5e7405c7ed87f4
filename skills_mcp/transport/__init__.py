"""How clients reach the server: stdio, the HTTP app, and authentication."""
