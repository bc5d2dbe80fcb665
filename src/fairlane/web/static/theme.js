// Runs before the page is painted, so that a chosen theme never flashes the other.
if (localStorage.fairlaneTheme) document.documentElement.dataset.theme = localStorage.fairlaneTheme;
