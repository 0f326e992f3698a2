// What the pages' scripts use beyond the browser's own names.

declare var Plotly: any;
// Settles once the page can draw its charts.
declare var ready: Promise<unknown>;
