// One tab of a headless Chromium, driven over the DevTools pipe.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

export async function openTab() {
	const browser = spawn(process.env.CHROMIUM, [
		"--headless", "--remote-debugging-pipe", "--disable-gpu", "--window-size=1140,900",
		`--user-data-dir=${resolve("chromium-profile")}`,
		"--log-level=3", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
		// The sandbox cannot start as root or in most containers, and the pages are our own.
		"--no-sandbox", "--disable-dev-shm-usage",
	], {
		stdio: ["ignore", "ignore", "inherit", "pipe", "pipe"],
		// It has no business with the desktop or the system's services.
		env: { ...process.env, DBUS_SYSTEM_BUS_ADDRESS: "disabled:", DBUS_SESSION_BUS_ADDRESS: "disabled:" },
	});
	const waiting = new Map(), tab = { complaints: [], requests: [] };
	let unread = "", lastId = 0, sessionId;

	function receive({ id, method, params, result, error }) {
		if (method === "Network.requestWillBeSent")
			tab.requests.push(params.request.url);
		if (["Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled"].includes(method))
			tab.complaints.push(JSON.stringify(params));
		const promise = waiting.get(id ?? method);
		error ? promise.reject(new Error(error.message)) : promise?.resolve(result);
	}
	const answer = key => new Promise((resolve, reject) => waiting.set(key, { resolve, reject }));

	browser.stdio[4].setEncoding("utf8").on("data", data => {
		const messages = (unread + data).split("\0");
		unread = messages.pop();
		messages.forEach(message => receive(JSON.parse(message)));
	});
	tab.send = (method, params = {}) => {
		browser.stdio[3].write(JSON.stringify({ id: ++lastId, sessionId, method, params }) + "\0");
		return answer(lastId);
	};
	tab.load = async path => {
		const loaded = answer("Page.loadEventFired");
		tab.url = pathToFileURL(path).href;
		tab.requests = [];
		await tab.send("Page.navigate", { url: tab.url });
		await loaded;
	};
	// Calls the function in the page.
	tab.ask = async (question, ...args) => {
		const { result, exceptionDetails } = await tab.send("Runtime.evaluate",
			{ expression: `(${question})(...${JSON.stringify(args)})`, returnByValue: true });
		if (exceptionDetails)
			throw new Error(result.description);
		return result.value;
	};
	// Moves the mouse to the element's middle, or to that part of its width.
	tab.point = async (selector, part = 0.5) => {
		const place = await tab.ask((selector, part) => {
			const element = document.querySelector(selector);
			element.scrollIntoView({ block: "center" });
			const box = element.getBoundingClientRect();
			return { x: box.left + box.width * part, y: box.top + box.height / 2 };
		}, selector, part);
		await tab.send("Input.dispatchMouseEvent", { type: "mouseMoved", ...place });
		return place;
	};
	tab.click = async selector => {
		const place = await tab.point(selector);
		for (const type of ["mousePressed", "mouseReleased"])
			await tab.send("Input.dispatchMouseEvent", { type, button: "left", clickCount: 1, ...place });
	};
	tab.close = async () => {
		sessionId = undefined;
		tab.send("Browser.close");
		await once(browser, "exit");
	};

	const { targetId } = await tab.send("Target.createTarget", { url: "about:blank" });
	({ sessionId } = await tab.send("Target.attachToTarget", { targetId, flatten: true }));
	for (const domain of ["Page", "Network", "Log", "Runtime"])
		await tab.send(`${domain}.enable`);
	return tab;
}
