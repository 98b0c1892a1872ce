#include "view/report_style.h"

#include <stddef.h>

const char *const report_style[] = {
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2230;--soft:#5d6779;"
    "--rule:#e2e5eb;--good:#157f3c;--bad:#c62828;--warn:#9a6200;--live:#0b63ce;"
    "--c0:#2563eb;--c1:#ea580c;--c2:#059669;--c3:#c026d3;--c4:#ca8a04;--c5:#0891b2;"
    "--c6:#dc2626;--c7:#7c3aed;--c8:#65a30d;--c9:#64748b}",
    "@media (prefers-color-scheme:dark){:root{--page:#0f131a;--card:#181e28;--ink:#e4e8ef;"
    "--soft:#98a2b3;--rule:#2a3240;--good:#4ade80;--bad:#f87171;--warn:#fbbf24;--live:#60a5fa;"
    "--c0:#60a5fa;--c1:#fb923c;--c2:#34d399;--c3:#e879f9;--c4:#facc15;--c5:#22d3ee;"
    "--c6:#f87171;--c7:#a78bfa;--c8:#a3e635;--c9:#94a3b8}}",
    ".c0{--c:var(--c0)}.c1{--c:var(--c1)}.c2{--c:var(--c2)}.c3{--c:var(--c3)}.c4{--c:var(--c4)}"
    ".c5{--c:var(--c5)}.c6{--c:var(--c6)}.c7{--c:var(--c7)}.c8{--c:var(--c8)}.c9{--c:var(--c9)}",

    "*{box-sizing:border-box}",
    "body{max-width:1240px;margin:0 auto;padding:24px;background:var(--page);color:var(--ink);"
    "font:14px/1.45 system-ui,sans-serif}",
    "h1{margin:0;font-size:24px;overflow-wrap:anywhere}",
    "h2{margin:26px 0 10px;font-size:17px}",
    "h3{margin:0 0 6px;font-size:14px}",
    "p{margin:6px 0;overflow-wrap:anywhere}",
    "a{color:inherit;text-decoration:none}a:hover{text-decoration:underline}",
    ".soft{color:var(--soft)}.hint{color:var(--warn)}",
    ".finished{color:var(--good)}.failed,.lost{color:var(--bad)}.running{color:var(--live)}"
    ".paused,.stopped,.unknown{color:var(--warn)}",
    ".key::before{content:'';display:inline-block;width:10px;height:10px;margin-right:7px;"
    "border-radius:3px;background:var(--c)}",

    ".scroll,figure,.failure{background:var(--card);border:1px solid var(--rule);"
    "border-radius:8px}",
    ".scroll{overflow-x:auto;margin:10px 0}",
    "table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}",
    "th,td{padding:6px 12px;text-align:left;vertical-align:top;white-space:nowrap}",
    "td{border-top:1px solid var(--rule)}",
    "th{color:var(--soft);font-size:12px;font-weight:600}",
    ".number{text-align:right}.winner{font-weight:700}",
    "td.text{min-width:8em;white-space:pre-wrap;overflow-wrap:anywhere}",
    ".failure{margin:10px 0;padding:12px 14px;border-left:4px solid var(--bad)}",
    "pre{margin:6px 0;padding:8px 10px;border-radius:6px;background:var(--page);"
    "font:12px/1.4 ui-monospace,monospace;white-space:pre-wrap;overflow-wrap:anywhere}",
    "details{margin:10px 0}summary{cursor:pointer;font-weight:600}",

    ".plots{display:grid;gap:12px;margin:10px 0;"
    "grid-template-columns:repeat(auto-fill,minmax(min(440px,100%),1fr))}",
    "figure{margin:0;padding:10px 8px 4px;break-inside:avoid}",
    "figcaption{padding:0 8px 4px;font-weight:600;overflow-wrap:anywhere}",
    ".legend{padding:0 8px;color:var(--soft);font-size:12px}"
    ".legend span{display:inline-block;margin-right:14px}",
    "svg{display:block;width:100%}svg text{fill:var(--soft);font-size:11px}",
    "svg path{fill:none}.grid{stroke:var(--rule)}.axis{stroke:var(--soft)}",
    ".line,.nan{stroke:var(--c);stroke-width:1.5;stroke-linejoin:round;stroke-linecap:round}",
    ".timeline{height:28px}svg.timeline path{fill:var(--c)}",
    ".restart{stroke:var(--c);stroke-dasharray:4 4}",
    "svg .dot,svg .checkpoint,svg .best{fill:var(--c)}.best{stroke:var(--card)}",
    "svg:has(g:hover) g:not(:hover){opacity:.2}",
    NULL,
};
