"""The <buy-it-again> web component, and the routes that it calls."""
