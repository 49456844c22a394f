// The prediction. It reads the inputs from the start of `w`, and leaves each result at its place there.
const predictInto = (() => {
const { abs: fabs, sqrt, exp, log, sin, trunc } = Math;
const INFINITY = Infinity, NAN = NaN;
const lesser = (a, b) => (a < b ? a : b), greater = (a, b) => (a > b ? a : b);
function numbers(base64) {
    const text = atob(base64), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return new Float64Array(bytes.buffer);
}
{% for name, table in tables.items() %}
const {{ name }} = numbers("{{ table }}");
{% endfor %}
{% for name, lines in functions.items() %}
function {{ name }}(w) {
{{ lines|join("\n") }}
}
{% endfor %}
return (w) => {
{% for name in functions %}
    {{ name }}(w);
{% endfor %}
};
})();
